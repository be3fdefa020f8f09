"""Discovery, validation and loading of configs into build plans, with their variables substituted."""
