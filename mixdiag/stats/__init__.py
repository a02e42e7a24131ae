"""Statistics that know no model: tests, regression, survey variance and information criteria."""
