"""Fixtures that point a job at Brev's stand-in."""

import functools
import json

import pytest
import trustme

from steadyci.core import outage
from tests.standins.brev import KEY, NEBIUS, Brev
from tests.standins.server import Remote, Response
from tests.support.machines import Machines

FALLBACK = f"{NEBIUS}@nebius"


def creates(brev):
    return [json.loads(seen.body) for seen in brev.requests if seen.route == "create"]


def refusal(status, message):
    return Response(status, {"errors": [{"message": message}]})


def annotated(result):
    """The outage that a step's one error names."""
    (error,) = result.annotations("error")
    return outage.parse(error.title, error.message)


def brev_addresses(standin):
    return {"BREV_API_URL": standin.url, "BREV_PUBLIC_API_URL": standin.url}


def brev_env(standin):
    return {**brev_addresses(standin), "BREV_API_KEY": KEY}


def certificates(folder):
    """The authority's file, and the stand-in's own certificate beside one for another host."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    hosts = {"own": "127.0.0.1", "other-host": "other.invalid"}
    for name, host in hosts.items():
        authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(folder / f"{name}.pem")
    return folder / "ca.pem", {name: folder / f"{name}.pem" for name in hosts}


@pytest.fixture
def brev(job, clock):
    with Remote(Brev, clock) as standin:
        job.env.update(brev_env(standin))
        yield standin


@pytest.fixture
def brev_tls(job, clock, tmp_path_factory):
    authority, tls = certificates(tmp_path_factory.mktemp("tls"))
    with Remote(Brev, clock, tls=tls) as standin:
        job.env.update(brev_env(standin), SSL_CERT_FILE=authority)
        yield standin


@pytest.fixture
def machines(job, brev, tmp_path_factory):
    with Machines(tmp_path_factory.mktemp("machines"), brev) as light:
        job.env.update(light.env)
        yield light


@pytest.fixture
def real_machines(job, brev, tmp_path_factory):
    with Machines(tmp_path_factory.mktemp("machines"), brev, real=True) as real:
        job.env.update(real.env)
        yield real


@pytest.fixture
def provision(job, machines):
    return functools.partial(job, "brev-provision", instance_type="g6.4xlarge")


@pytest.fixture
def brev_run(job, machines):
    return functools.partial(job, "brev-run", instance_type="g6.4xlarge", run="echo hello")
