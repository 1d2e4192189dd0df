#!/bin/sh
# Keeps $MODELS a copy of $SOURCE. A version counts once its model.yaml is there, so that comes after its files.
# A promotion waits one more interval, in which the other pods fetch the version too.
set -u
manifests='/*/*/model.yaml' promotions='/*/promoted'

fetch() {
  mkdir -p "$STAGE/promotions" "$STAGE/manifests" &&
    rclone sync "$SOURCE" "$STAGE/promotions" --include "$promotions" &&
    rclone sync "$SOURCE" "$STAGE/manifests" --include "$manifests" &&
    rclone sync "$SOURCE" "$MODELS" --exclude "$manifests" --exclude "$promotions" --exclude '.*' --exclude '.*/**' &&
    rclone sync "$STAGE/manifests" "$MODELS" --include "$manifests"
}
promote() { rclone sync "$STAGE/promotions" "$MODELS" --include "$promotions"; }
pause() { sleep "$INTERVAL" & wait $!; }

trap 'exit 0' TERM
until fetch && promote; do pause; done
touch "$STAGE/ready"
while true; do
  fetch
  fetched=$?
  pause
  [ "$fetched" = 0 ] && promote
done
