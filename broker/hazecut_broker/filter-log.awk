# Passes Mosquitto's log on without its debug lines, the only ones that name a denied publish.
# Those go to denied-0.log and denied-1.log in alternate hours, as "TIME CLIENT TOPIC".

$4 == "Denied" && $5 == "PUBLISH" {
    srand()
    now = srand()  # The previous seed: the only clock in POSIX awk.
    if (int(now / 3600) != hour) {
        hour = int(now / 3600)
        close(path)
        path = "denied-" (hour % 2) ".log"
        split("", is_recorded)
        split("", topic_counts)
    }
    topic = substr($0, index($0, "'") + 1)
    sub(/', \.\.\. \([0-9]+ bytes\)\)$/, "", topic)
    if (!(($7, topic) in is_recorded) && topic_counts[$7]++ < 20) {
        is_recorded[$7, topic] = 1
        printf "%d %s %s\n", now, $7, substr(topic, 1, 250) > path
        fflush(path)
    }
    next
}

$4 ~ /^(Received|Sending|Will|No|Denied)$/ || /^[^ ]+ [^ ]+ mosquitto: \t/ { next }

{
    print
    fflush()
}
