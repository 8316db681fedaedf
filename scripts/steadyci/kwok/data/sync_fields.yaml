# The fields of Flux's and Argo CD's objects. Only a key that nearly is one of these is refused.
# fluxcd/helm-controller api/v2/helmrelease_types.go
release:
  [chart, chartRef, commonMetadata, dependsOn, driftDetection, healthCheckExprs, install, interval,
   kubeConfig, maxHistory, persistentClient, postRenderStrategy, postRenderers, releaseName, rollback,
   serviceAccountName, storageNamespace, suspend, targetNamespace, test, timeout, uninstall, upgrade,
   values, valuesFrom, waitStrategy]
values-reference:
  [kind, literal, name, optional, targetPath, valuesKey]
# fluxcd/kustomize-controller api/v1/kustomization_types.go
kustomization:
  [buildMetadata, commonMetadata, components, decryption, deletionPolicy, dependsOn, force,
   healthCheckExprs, healthChecks, ignore, ignoreMissingComponents, images, interval, kubeConfig,
   namePrefix, nameSuffix, patches, path, postBuild, prune, retryInterval, serviceAccountName, sourceRef,
   suspend, targetNamespace, timeout, wait]
post-build:
  [substitute, substituteFrom, substituteStrategy]
# argoproj/argo-cd pkg/apis/application/v1alpha1/types.go
application:
  [destination, ignoreDifferences, info, project, revisionHistoryLimit, source, sourceHydrator, sources,
   syncPolicy]
application-helm:
  [apiVersions, fileParameters, ignoreMissingValueFiles, kubeVersion, namespace, parameters,
   passCredentials, releaseName, skipCrds, skipSchemaValidation, skipTests, valueFiles, values,
   valuesObject, version]
application-source:
  [chart, directory, helm, kustomize, name, path, plugin, ref, repoURL, tagPrefix, targetRevision]
application-kustomize:
  [apiVersions, commonAnnotations, commonAnnotationsEnvsubst, commonLabels, components,
   forceCommonAnnotations, forceCommonLabels, ignoreMissingComponents, images, kubeVersion,
   labelIncludeTemplates, labelWithoutSelector, namePrefix, nameSuffix, namespace, patches, replicas,
   version]
