#!/usr/bin/env bash
# bare_root.sh FOLDER WHEELS: checks a wheel from the folder WHEELS, the Dockerfile and the README's commands on a bare
# Debian 13, which it makes in a new FOLDER. It needs root and debootstrap, and no Docker engine.
set -euo pipefail

checkout=$(realpath "$(dirname "$0")/..")
bare=$1 wheels=$2

say() { echo "==> $*" >&2; }

# Of this machine's settings, the root gets only those that lead to the same mirrors.
settings=(HOME=/root PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive)
while IFS= read -r setting; do settings+=("$setting"); done < <(env | grep -iE '^(https?_proxy|no_proxy|PIP_(CERT|INDEX_URL))=')
folder=/

inside() {
  # shellcheck disable=SC2016
  unshare --mount sh -c 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && mount --rbind /sys "$0/sys" &&
    exec chroot "$0" "$@"' "$bare" env -i -C "$folder" "${settings[@]}" sh -ec "$1"
}

say "Making a bare Debian 13"
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m 1 /debian/)
mkdir "$bare"
debootstrap --variant=minbase trixie "$bare" "$mirror" >/dev/null
cp /etc/hosts "$bare/etc/"
mkdir -p "$bare/usr/local/share/ca-certificates"
cp /etc/ssl/certs/ca-certificates.crt "$bare/usr/local/share/ca-certificates/host.crt"

say "The wheel, with nothing but Python"
cp "$wheels"/*-cp313-*_x86_64.whl "$bare/tmp/"
"$checkout/.venv/bin/python" "$checkout/tests/adopt/resnet.py" "$bare/tmp"
inside 'apt-get -qq update && apt-get -qq install --no-install-recommends python3-venv >/dev/null
  cd /tmp && python3 -m venv venv && venv/bin/pip -q install ./*.whl
  if command -v cc || ls /usr/lib/*/ | grep -iE "llvm|xgboost"; then exit 1; fi
  venv/bin/sureshot compile model.onnx && venv/bin/sureshot run model.sshot --inputs in.npz --expect out.npz
  rm -r /tmp/* && apt-get -qq purge --autoremove python3-venv >/dev/null'

say "The Dockerfile's steps"
while read -r -u 3 instruction rest; do
  case $instruction in
    "" | "#" | FROM | CMD) ;;
    WORKDIR) folder=$rest && mkdir -p "$bare$folder" ;;
    COPY) git -C "$checkout" ls-files -z | tar -C "$checkout" --null -T - -c | tar -C "$bare$folder" -x ;;
    ENV) settings+=("$(inside "echo $rest")") ;;
    RUN) inside "$rest" ;;
    *) say "$instruction is not known here" && exit 1 ;;
  esac
done 3<"$checkout/docker/Dockerfile"

say "The README's commands, and the experiments"
inside './dev demo && ./dev test'
inside './main.sh && python3 get_result.py'
