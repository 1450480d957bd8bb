"""MIDI and MusicXML to notes, and notes to conditions."""
