"""ACP over WebSocket and HTTP, for `galley serve`."""
