"""HTTP: the routes, who may use them, and the socket."""
