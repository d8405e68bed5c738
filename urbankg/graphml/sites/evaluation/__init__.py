"""Tests a site model on stores that it has not seen, beside other methods."""
