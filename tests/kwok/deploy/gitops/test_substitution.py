"""Variables are filled in as fluxcd/pkg envsubst does."""

import pytest

from steadyci.core.errors import Failed
from steadyci.kwok.deploy.gitops.substitution import Substitution

VARIABLES = {"A": "model.tar.gz", "EMPTY": ""}


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("${A} $A $${A} $$ $", "model.tar.gz $A ${A} $ $"),
        ("${EMPTY:=a} ${B:-b} ${B=c} ${A:=d}", "a b c model.tar.gz"),
        ("${B:=${C:=${A}}-x}}", "model.tar.gz-x}"),
        ("${#A} ${A^} ${A^^} ${A,,}", "12 Model.tar.gz MODEL.TAR.GZ model.tar.gz"),
        ("${A:6} ${A:0:5} ${A:99}", "tar.gz model "),
        ("${A#*.} ${A##*.} ${A%.*} ${A%%.*} ${A#x}", "tar.gz gz model.tar model model.tar.gz"),
        ("${A/./-} ${A//./\\/} ${A/#model/m} ${A/%.gz/}", "model-tar.gz model/tar/gz m.tar.gz model.tar"),
    ],
)
def test_each_form_gives_what_flux_gives(text, filled):
    assert Substitution(text, VARIABLES).result() == filled


def test_only_a_variable_with_no_value_and_no_default_is_unset():
    substitution = Substitution("${A}${EMPTY}${B:=b}${C}$${D}", VARIABLES)
    assert substitution.result() == "model.tar.gzb${D}"
    assert substitution.used == {"A", "EMPTY", "B", "C"}
    assert substitution.unset == {"C"}


@pytest.mark.parametrize("text", ["${", "${}", "${A", "${A:=b", "${A.b}", "${A[0]}", "${A:=" * 5000])
def test_what_flux_cannot_read_fails_with_the_cure(text):
    with pytest.raises(Failed, match="To keep it as text"):
        Substitution(text, VARIABLES).result()
