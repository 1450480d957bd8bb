"""Music to train on: generated or given notes, played by FluidSynth in many sounds."""
