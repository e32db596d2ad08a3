"""Reads the options of the routers, and the types of the engines' variables, from their wheels."""
