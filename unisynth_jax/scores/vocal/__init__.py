"""What is to be sung in each kind of score: who sings, which notes, and which words."""
