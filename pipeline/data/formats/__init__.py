"""Each form of data has one reader that returns a Reading. `recognise.py` chooses the reader."""
