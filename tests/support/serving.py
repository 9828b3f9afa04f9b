"""What the tests' own servers share."""

import threading


class Serving:
    """Makes a `socketserver` server answer, in a thread, for the length of a `with` block."""

    closed = False  # A handler that holds a connection open watches this.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closed = True
        self.shutdown()
        self.server_close()
