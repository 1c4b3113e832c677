#include "describe.h"

#include "email/mime.h"
#include "numbers/smtp.h"

void mail_describe(const struct message *message, const struct proto_config *config,
                   struct text *json)
{
    json_open_object(json, "smtp");
    json_field(json, "helo", message, BUFFER_SMTP_HELO);
    json_field(json, "mail_from", message, BUFFER_SMTP_MAIL_FROM);
    const struct field *recipient = message_find(message, BUFFER_SMTP_RCPT_TO);
    if (recipient) {
        json_open_array(json, "rcpt_to");
        for (; recipient; recipient = message_next(message, BUFFER_SMTP_RCPT_TO, recipient))
            json_bytes(json, NULL, recipient->value);
        json_close_array(json);
    }
    json_close_object(json);
    email_describe(message, config, json);
}
