"""Alert rules: each is one subclass of `base.Rule`, listed in `registry.RuleSet`."""
