#!/usr/bin/env bash
# Sweeps eight networks with both optimizers: on the GPU if there is one, else on the CPU. Flags, such as
# --precision, go on to eval_tuner/tune.py, and `python3 get_result.py` prints the table.
set -uo pipefail

root=$(dirname "$(realpath "$0")")
networks=(resnet-18 vgg-16 squeezenet_v1.0 densenet-121 mobilenetv2 efficientnet alexnet bert)
optimizers=(sa ga)
tune=(python3 "$root/eval_tuner/tune.py")

[[ ${1-} == -h || ${1-} == --help ]] && exec "${tune[@]}" --help
target=host
PATH=$root/.venv/bin:$PATH sureshot target cuda &>/dev/null && target=cuda

total=$((${#networks[@]} * ${#optimizers[@]})) finished=0 status=0
for network in "${networks[@]}"; do
  for optimizer in "${optimizers[@]}"; do
    left=""
    ((finished > 0)) && left=", about $((SECONDS * (total - finished) / finished / 60 + 1)) min left"
    echo "==> $((++finished)) of $total: $network with $optimizer$left" >&2
    "${tune[@]}" --network "$network" --optimizer "$optimizer" --target "$target" "$@"
    case $? in
      0) ;;
      1) status=1 ;; # the other networks may still work
      *) exit 2 ;;   # wrong flags, or an interrupt
    esac
  done
done
exit $status
