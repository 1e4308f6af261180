#!/usr/bin/env bash
# Installs the tools that the scripts in benches/ compare with: R, earth and
# Weka from Debian (as root), and the Python ones into the active environment.
set -euo pipefail
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends r-cran-earth weka default-jdk-headless
python -m pip install --quiet --requirement "$(dirname "$0")/requirements.txt"
