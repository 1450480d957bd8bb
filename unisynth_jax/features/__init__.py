"""Audio to conditions: pitch, content, phones, performer and the reference hint."""
