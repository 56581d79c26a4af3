# Sourced by the other scripts, from the root of the checkout.

# Installs a dependency group of pyproject.toml into .venv, and puts that first on the path.
python_tools() {
    [ -x .venv/bin/python ] || python3 -m venv .venv
    source .venv/bin/activate
    python -m pip install --quiet 'pip>=25.1'
    python -m pip install --quiet --group "$1"
}

# Builds the wheel, and installs it into .venv as a user would.
install_wheel() {
    rm -rf target/wheels
    maturin build --quiet --locked --release
    python -m pip install --quiet target/wheels/*.whl
    python -m pip install --quiet --force-reinstall --no-deps target/wheels/*.whl
}
