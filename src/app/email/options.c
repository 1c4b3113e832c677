#include "options.h"

const char *const mail_schemes[] = {"http", "https", "ftp", "ftps", "sftp", "mailto", "file", "smb",
                                    "ldap", "ldaps", "ssh", "ws",   "wss",  "telnet", NULL};

const char *const mail_loggable[] = {
    "bcc",         "message-id",       "subject",     "x-mailer",   "user-agent", "reply-to",
    "received",    "x-originating-ip", "in-reply-to", "references", "importance", "priority",
    "sensitivity", "organization",     "content-md5", "date",       "relays",     NULL};
