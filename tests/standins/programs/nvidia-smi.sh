# shellcheck shell=bash disable=SC1091,SC2154
# nvidia-smi, after its manual and its users' reports. ~/.gpus sets `state`, `count` and `model`, so a
# script breaks its own GPU with `echo state=lost >>~/.gpus`. A fault is in the last GPU. So are the MiB
# that are `used`, and the process `pid` with the `program` that holds them.
total=23034 used=0 pid='' program=python
. "$HOME/.gpus"
last=(action=None pstate=P8 uncorrectable=0 pending=No failure=No fabric=N/A joined=N/A mode=Default mig=N/A instances=0)
sound=("${last[@]}" used=0 pid=)
code=0

# GPUs are counted from 1 here. Each has the index and the minor number before that.
chosen=()
if [ "$3" = -i ] && (($# == 4)); then
  for id in ${4//,/ }; do
    for ((i = 1; i <= count; i++)); do
      case $id in "$((i - 1))" | "GPU-${i}0000000" | *"0000:0$i:1E.0") chosen+=("$i") && continue 2 ;; esac
    done
    echo "No devices were found" && exit 6
  done
  set -- "$1" "$2"
  [[ $state != @(lost|no-handle) || " ${chosen[*]} " == *" $count "* ]] || state=fine
fi

case $state in
fine) ;;
no-driver)
  echo "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver." \
    "Make sure that the latest NVIDIA driver is installed and running."
  exit 9
  ;;
mismatch)
  printf 'Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 580.178\n'
  exit 18
  ;;
cut-off) echo "Failed to initialize NVML: Unknown Error" && exit 255 ;;
no-device) echo "No devices were found" && exit 6 ;;
lost)
  echo "Unable to determine the device handle for GPU 0000:00:1E.0: GPU is lost." \
    " Reboot the system to recover this GPU"
  exit 15
  ;;
no-handle) echo "Unable to determine the device handle for GPU0: 0000:00:1E.0: Unknown Error" && exit 255 ;;
one-less) count=$((count - 1)) ;;
uncorrectable) last+=(uncorrectable=2) ;;
remap-pending) last+=(pending=Yes) ;;
remap-failed) last+=(failure=Yes) ;;
needs-reset) last+=(action=Reset "pstate=GPU requires reset") ;;
fabric) last+=("fabric=In Progress") ;;
fabric-joined) last+=(fabric=Completed joined=Success) ;;
fabric-refused) last+=(fabric=Completed "joined=Insufficient Resources") ;;
prohibited) last+=(mode=Prohibited) ;;
exclusive) last+=(mode=Exclusive_Process) ;;
mig-empty) last+=(mig=Enabled) ;;
mig) last+=(mig=Enabled instances=2) ;;
inforom) code=14 ;;
other-model) model="Tesla T4" ;;
other-last-model) last+=("model=Tesla T4") ;;
*) echo "The stand-in knows no state $state." && exit 2 ;;
esac

case $* in
"" | -L | --list-gpus)
  for ((i = 0; i < count; i++)); do echo "GPU $i: $model (UUID: GPU-$((i + 1))0000000)"; done
  [ "$state" != mig ] || printf '  MIG 1g.10gb     Device  %s: (UUID: MIG-%s0000000)\n' 0 a 1 b
  exit "$code"
  ;;
"-q -x") ;;
*) echo "Invalid combination of input arguments. Please run 'nvidia-smi -h' for help." && exit 2 ;;
esac

memory() {
  echo "<fb_memory_usage><total>$1 MiB</total><used>$2 MiB</used><free>$(($1 - $2)) MiB</free></fb_memory_usage>"
}

gpu() {
  local number=$1 each "${@:2}"
  echo "  <gpu id=\"00000000:0$number:1E.0\">
    <product_name>$model</product_name>
    <mig_mode><current_mig>$mig</current_mig></mig_mode>
    <mig_devices>"
  # What is used is in the last instance.
  for ((each = 0; each < instances; each++)); do
    echo "<mig_device><index>$each</index><gpu_instance_id>$((each + 3))</gpu_instance_id>"
    echo "<compute_instance_id>0</compute_instance_id>"
    memory 9728 $((each == instances - 1 ? used : 0))
    echo "</mig_device>"
  done
  echo "</mig_devices>
    <uuid>GPU-${number}0000000</uuid>
    <minor_number>$((number - 1))</minor_number>
    <gpu_recovery_action>$action</gpu_recovery_action>
    <fabric><state>$fabric</state><status>$joined</status></fabric>
    <compute_mode>$mode</compute_mode>
    <performance_state>$pstate</performance_state>"
  memory "$total" "$used"
  echo "    <ecc_errors>
      <volatile><dram_correctable>7</dram_correctable><dram_uncorrectable>$uncorrectable</dram_uncorrectable></volatile>
      <aggregate><dram_correctable>9</dram_correctable><dram_uncorrectable>3</dram_uncorrectable></aggregate>
    </ecc_errors>
    <retired_pages><pending_retirement>N/A</pending_retirement></retired_pages>
    <remapped_rows>
      <remapped_row_unc>3</remapped_row_unc>
      <remapped_row_pending>$pending</remapped_row_pending>
      <remapped_row_failure>$failure</remapped_row_failure>
    </remapped_rows>
    <processes>"
  [ -z "$pid" ] || echo "<process_info><pid>$pid</pid><type>C</type>
      <process_name>$program</process_name>
      <used_memory>$used MiB</used_memory></process_info>"
  echo "</processes>
  </gpu>"
}

echo "<?xml version=\"1.0\" ?>
<!DOCTYPE nvidia_smi_log SYSTEM \"nvsmi_device_v12.dtd\">
<nvidia_smi_log>
  <driver_version>580.178.04</driver_version>
  <attached_gpus>$count</attached_gpus>"
((${#chosen[@]})) || for ((i = 1; i <= count; i++)); do chosen+=("$i"); done
for i in "${chosen[@]}"; do
  if ((i == count)); then gpu "$i" "${last[@]}"; else gpu "$i" "${sound[@]}"; fi
done
echo "</nvidia_smi_log>"
((code == 0)) || echo "WARNING: infoROM is corrupted at gpu 0000:00:1E.0"
exit "$code"
