# Sourced by the other scripts, from the root of the checkout.

# Installs a dependency group of pyproject.toml into .venv, and puts that first on the path.
python_tools() {
    [ -x .venv/bin/python ] || python3 -m venv .venv
    source .venv/bin/activate
    python -m pip install --quiet 'pip>=25.1'
    python -m pip install --quiet --group "$1"
}
