#include "tls/codes.h"

enum { DAYS_BEFORE_1970 = 719468, DAYS_IN_400_YEARS = 146097 };

bool tls_date_seconds(const struct tls_date *date, int64_t *seconds)
{
    if (date->month < 1 || date->month > 12 || date->day < 1 || date->day > 31 || date->hour > 23 ||
        date->minute > 59 || date->second > 60)
        return false;
    /* Years start in March here, so a leap day comes last. The extra 400 keep them positive. */
    int64_t year = date->year + 400 - (date->month < 3), month = (date->month + 9) % 12;
    int64_t days = 365 * year + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 +
                   date->day - 1 - DAYS_IN_400_YEARS - DAYS_BEFORE_1970;
    *seconds = ((days * 24 + date->hour) * 60 + date->minute) * 60 + date->second;
    return true;
}
