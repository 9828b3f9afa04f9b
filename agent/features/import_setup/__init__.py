"""Takes over the user's own set-up from another agent, and lists the MCP servers that can be found."""

from ...core.feature import Feature

METHODS = {
    "onboarding/import/scan": ".methods:scan",
    "onboarding/import/apply": ".methods:apply",
    "extensions/available": ".methods:available",
}
FEATURE = Feature(methods=METHODS)
