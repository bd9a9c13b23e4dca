from tests.support.api import direct_message


async def test_an_agents_trace_pages_through_all_its_bindings_in_order(admin, agent):
    await admin.bind(name="second")
    await admin.add_agent("other")
    await admin.bind(agent="other")
    for number in range(7):
        await admin.signal(direct_message(event_id=f"e{number}"), binding="second" if number % 3 else "chat")
        await admin.signal(direct_message(), agent="other")
    seen, following = [], {}
    for _ in range(4):
        page = await admin.get("/api/v1/trace", agent="agent", limit=2, **following)
        seen += [fact["source_event_id"] for fact in page["facts"]]
        following = {"cursor": page["next_cursor"]}
    assert (seen, page["next_cursor"]) == ([f"e{number}" for number in reversed(range(7))], None)
