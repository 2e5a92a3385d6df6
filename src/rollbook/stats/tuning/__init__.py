"""The score of a search over settings, without the luck of having picked its winner."""
