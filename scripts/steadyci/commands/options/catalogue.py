"""The inputs that locate recipes and profiles."""

from steadyci.core import parse
from steadyci.core.command import Context, Input, Output
from steadyci.kwok.folders import criterion_input, name_input
from steadyci.kwok.selection.catalogue import CatalogueSettings, Hardware, check_choice, select

_DEFAULTS = CatalogueSettings()


def _label(text: str) -> str:
    return name_input(text).lower()


@parse.OfList
def _folders(text: str) -> list[str]:
    if not parse.items(text):
        raise ValueError("expected at least one folder")
    return parse.unique(parse.text)(text)


ROOT = Input("root", parse.text, "The folder that the other folders are relative to.", default=_DEFAULTS.root)
RECIPES_DIR = Input(
    "recipes-dir", parse.text, "Holds `overlays` and `mixins`.", default=_DEFAULTS.recipes_dir
)
PROFILES = Input(
    "profiles",
    _folders,
    "Folders of node profiles; for each role the first with a match wins. `builtin` is the set we ship.",
    default=",".join(_DEFAULTS.profiles),
)
UNSUPPORTED = Input(
    "unsupported-services",
    parse.unique(_label),
    "Services that are never simulated, or `none`.",
    default=",".join(_DEFAULTS.unsupported_services),
)
DEFAULT_SERVICE = Input(
    "default-service",
    criterion_input,
    "For a single recipe, named to `kwok-select`, `kwok-nodes` or `kwok-test`, that sets no service.",
    default=_DEFAULTS.default_service,
)
DEFAULT_ACCELERATOR = Input(
    "default-accelerator",
    criterion_input,
    "For a recipe that sets none.",
    default=_DEFAULTS.default_accelerator,
)
INPUTS = (ROOT, RECIPES_DIR, PROFILES, UNSUPPORTED, DEFAULT_SERVICE, DEFAULT_ACCELERATOR)

RECIPE = Input("recipe", name_input, "A recipe's name: its overlay's file name, without the extension.")
SERVICE = Input("service", criterion_input, "A service, such as `eks`, in place of `recipe`.")
ACCELERATOR = Input("accelerator", _label, "An accelerator, such as `h100`, to go with `service`.")
SELECT_INPUTS = (RECIPE, SERVICE, ACCELERATOR, *INPUTS)
PROFILE_OUTPUTS = (
    Output("system_profile", "The system nodes' profile, relative to its profiles folder."),
    Output("gpu_profile", "The GPU nodes' profile, likewise."),
)


def check_hardware(ctx: Context) -> None:
    check_choice(ctx[RECIPE], ctx[SERVICE], ctx[ACCELERATOR])


def hardware(ctx: Context) -> Hardware:
    """Return the hardware that `SELECT_INPUTS` name."""
    return select(settings(ctx), ctx.report, ctx[RECIPE], ctx[SERVICE], ctx[ACCELERATOR])


def settings(ctx: Context) -> CatalogueSettings:
    return CatalogueSettings(
        root=ctx[ROOT],
        recipes_dir=ctx[RECIPES_DIR],
        profiles=ctx[PROFILES],
        unsupported_services=ctx[UNSUPPORTED],
        default_service=ctx[DEFAULT_SERVICE],
        default_accelerator=ctx[DEFAULT_ACCELERATOR],
    )
