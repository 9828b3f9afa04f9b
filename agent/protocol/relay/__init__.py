"""`galley acp --connect`: passes messages between an editor on stdio and a `galley serve`.

`run` has the threads, and `server` opens the WebSocket. `relay` restores the editor's sessions after a lost connection,
with `seen` to leave out what the editor already shows, and `questions` to match the server's requests to answers.

An editor waits for this to start, so none of it may import the ACP SDK, pydantic or asyncio.
"""
