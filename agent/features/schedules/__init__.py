"""Runs recipes at the times of a cron expression, with nobody to ask."""

from ...core.feature import Feature

METHODS = {
    "schedules/list": ".methods:list_all",
    "schedules/create": ".methods:create",
    "schedules/update": ".methods:update",
    "schedules/delete": ".methods:delete",
    "schedules/pause": ".methods:pause",
    "schedules/unpause": ".methods:unpause",
    "schedules/run-now": ".methods:run_now",
    "schedules/sessions": ".methods:list_runs",
    "recipes/schedule": ".methods:schedule_recipe",
}
FEATURE = Feature(methods=METHODS, service=".service:run")
