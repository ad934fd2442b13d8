"""A simulated target and judge whose truth is known, in process or on loopback."""
