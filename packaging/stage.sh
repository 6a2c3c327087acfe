# usage: source stage.sh PREFIX
# Installs into the scratch folder $stage, which goes when the script ends, and sets $version.
umask 022
stage=$(mktemp --directory)
trap 'rm -rf "$stage"' EXIT
chmod 755 "$stage"
"$(dirname "$0")/install" "$1" "$stage" | sed '$d' >&2
strip "$stage$1/bin/warphsm" "$stage$1"/lib/libwarphsm*.so
version=$("$stage$1/bin/warphsm" --version)
version=${version##* }
