"""`python -m unisynth_jax` is the `unisynth` command."""

from unisynth_jax.cli.main import main

raise SystemExit(main())
