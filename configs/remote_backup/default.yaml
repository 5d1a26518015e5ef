# The two newest checkpoints, the best and the history, copied to $KILN_BACKUP or the home folder.
destination: ${oc.env:KILN_BACKUP,'~/kiln-backups'} # or s3://BUCKET/FOLDER, or sftp://HOST/FOLDER
keep: 2
final_wait_sec: 600
