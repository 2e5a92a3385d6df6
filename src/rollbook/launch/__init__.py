"""From the seeds that a study lacks to jobs, and alerts about them."""
