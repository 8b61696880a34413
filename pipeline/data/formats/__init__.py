"""One reader for each form of data. Each returns a Reading, and `recognise.py` chooses one."""
