// How kiln and an SSH server prove to each other who they are. For sftp.c alone.
//
// The server's key must be in KILN_SSH_KNOWN_HOSTS, else in ~/.ssh/known_hosts or the system's
// file. The user's is KILN_SSH_KEY, else the first of ~/.ssh/id_ed25519, id_ecdsa and id_rsa,
// opened with KILN_SSH_PASSPHRASE if that is set. ssh-agent is asked too, and a password from
// ~/.netrc is tried.
#pragma once

#include "core/net/storage/type.h"

typedef struct SftpLogin SftpLogin;

// For the storage's `self`.
SftpLogin *sftp_login(Storage *storage);

typedef struct {
    Transfer transfer;
    StringList commands;    // run first; see CURLOPT_QUOTE
    int64_t offset;         // where a download starts
    const SftpLogin *login; // private
} SftpTransfer;

// Fills in the rest of the transfer, and performs it. A path that ends in a slash is listed.
bool sftp_perform(Storage *storage, const char *path, SftpTransfer *own, Error *error);
