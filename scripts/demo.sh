#!/bin/sh
# Runs `presync plan` on a repository that holds examples/fleet/main, with examples/fleet/change in its working tree.
set -eu
fleet=$(cd "$(dirname "$0")/../examples/fleet" && pwd)
repository=$(mktemp -d)
trap 'rm -rf "$repository"' EXIT
cd "$repository"

git init --quiet --initial-branch=main
git remote add origin https://git.example.com/platform/fleet.git
cp -R "$fleet/main/." .
git add --all
git -c user.name=demo -c user.email=demo@example.com -c commit.gpgSign=false commit --quiet --no-verify --message=Start
cp -R "$fleet/change/." .

status=0
presync plan || status=$?
# The change is meant to be blocked.
test "$status" -eq 1
