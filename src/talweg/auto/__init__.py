"""solver="auto": a race among learners, the blend of the best, and its error bars."""
