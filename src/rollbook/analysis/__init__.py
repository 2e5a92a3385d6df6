"""`Study`: which runs, metric, score and scale; and the comparisons and checks that follow from them."""
