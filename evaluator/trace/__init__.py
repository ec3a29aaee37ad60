"""What events mean, with no I/O. The readers, the store and the scorers all agree through this."""
