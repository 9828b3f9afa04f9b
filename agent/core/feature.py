"""The seam for features: the classes of the core that nearly every feature needs, in one import."""

from .context import Feature, SessionContext
from .gate import AccessRules
from .model import Choices, ModelAccess
from .parts import Command, Hook, Part, Phase
from .turn import Turn

__all__ = [
    "AccessRules",
    "Choices",
    "Command",
    "Feature",
    "Hook",
    "ModelAccess",
    "Part",
    "Phase",
    "SessionContext",
    "Turn",
]
