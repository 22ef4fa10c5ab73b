"""What to fit: the options of each method, and the task and the learner that they make."""
