"""Deploys what Flux's and Argo CD's objects stand for, as their controllers would."""
