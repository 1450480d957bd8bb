"""Says where the packages are. Everything else is in pyproject.toml."""

from setuptools import find_namespace_packages, setup

# Top-level folders that install inside the package, so that they claim no generic import name.
GRAFTED = {"unisynth_jax.configs": "configs", "unisynth_jax.tasks": "tasks"}

setup(
    packages=[
        *find_namespace_packages(include=["unisynth_jax", "unisynth_jax.*"]),
        *GRAFTED,
        *(
            f"{package}.{child}"
            for package, folder in GRAFTED.items()
            for child in find_namespace_packages(folder)
        ),
    ],
    package_dir=GRAFTED,
    package_data={
        "unisynth_jax": ["py.typed", "weights/**", "**/pages/*"],
        "unisynth_jax.configs": ["**/*.gin"],
    },
)
