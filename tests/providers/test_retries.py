import pytest

from galley.agent.core.retry import retrying
from galley.providers.errors import AdaptedError, PassingError
from support.model import error, text
from support.providers import Wire, ask, model_at, vendor_model


async def test_adaptations_leave_all_the_tries_for_faults():
    wire, told = Wire(vendor_model("work", temperature=1)), []
    for field in ("temperature", "stream_options"):
        wire.refuses(f"Unsupported parameter: {field}")
    for _ in range(4):
        wire.refuses("Please try again in 0s", 500)
    await retrying(told.append)(wire.ask)
    assert (len(wire.bodies), len(told)) == (7, 6)


async def test_a_server_that_always_fails_and_asks_for_no_wait_is_tried_five_times(model):
    model.replies(*[error(500, "Down", headers={"Retry-After": "0"})] * 5, text("Too late."))
    told = []
    with pytest.raises(PassingError, match=r"Down\. Try again later\.$"):
        await retrying(told.append)(ask, model_at(model.url, "openai-chat"))
    assert (len(model.requests), told) == (5, ["work answered 500: Down. Trying again."] * 4)


async def test_a_provider_that_never_learns_is_given_up_on():
    async def refuse():
        raise AdaptedError("Refused.", retry_after=0)

    told = []
    with pytest.raises(AdaptedError):
        await retrying(told.append)(refuse)
    assert len(told) == 20
