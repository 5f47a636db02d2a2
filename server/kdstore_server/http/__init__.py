"""The HTTP transport: the routes, their options and their JSON, over `answering`."""
