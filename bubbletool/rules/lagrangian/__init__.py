"""The default rule, which follows each bubble."""
