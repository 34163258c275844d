/* Stands in for the little of ESP-IDF that the example uses. */
#define esp_timer_get_time() 0

void app_main(void);

int main(void)
{
    app_main();
    return 0;
}
