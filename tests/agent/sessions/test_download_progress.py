from galley.agent.sessions.downloads import rate_limited


async def test_within_one_interval_only_the_first_report_and_the_end_are_passed_on():
    passed = []

    async def report(done, total):
        passed.append(done)

    limited = rate_limited(report, interval=3600)
    for done in (0, 1, 2, 9, 10, 10):
        await limited(done, 10)
    assert passed == [0, 10]
