#include "groovy_support.h"

Test(groovy_classes, classes_mean_what_they_do_in_groovy)
{
    expect_table("classes.txt", 150);
}
