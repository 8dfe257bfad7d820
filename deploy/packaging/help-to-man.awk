# Turns a --help text into a man page. man-pages.sh sets name, section, summary, see_also, version.
# The text has usage lines, paragraphs, and "Title:" lines over indented "term  meaning" entries.

function escaped(text,    i, letter, out) {
    for (i = 1; i <= length(text); i++) {
        letter = substr(text, i, 1)
        out = out (letter in escapes ? escapes[letter] : letter)
    }
    return out ~ /^\./ ? "\\&" out : out
}

# Bold for what is typed as it stands, italic for PLACEHOLDERS.
function styled(text,    out) {
    while (match(text, /[A-Z][A-Z_x]*/)) {
        out = out escaped(substr(text, 1, RSTART - 1)) "\\fI" substr(text, RSTART, RLENGTH) "\\fB"
        text = substr(text, RSTART + RLENGTH)
    }
    return "\\fB" out escaped(text) "\\fR"
}

function begin(next_part, title) {
    if (part == "examples")
        print ".EE"
    part = next_part
    print ".SH \"" toupper(title) "\""
    if (part == "examples")
        print ".EX"
}

BEGIN {
    escapes["\\"] = "\\e"
    escapes["-"] = "\\-"
    escapes["'"] = "\\(aq"
    print ".TH " toupper(name) " " section " \"\" \"tidld " version "\" \"tidld manual\""
    print ".nh\n.ad l"
    begin("name", "name")
    print escaped(name " - " summary)
    begin("usage", "synopsis")
}

part == "usage" && /^$/ { begin("text", "description"); next }
part == "usage" { sub(/^(Usage:)? +/, ""); print styled($0) "\n.br"; next }

/^$/ { after_blank = 1; next }
after_blank && /^[A-Z][^.]*:$/ {
    begin($0 == "Examples:" ? "examples" : "entries", substr($0, 1, length($0) - 1))
    after_blank = 0
    next
}
after_blank {
    if (part == "text")
        print ".PP"
    else
        begin("text", "notes")
    after_blank = 0
}

part == "examples" { print escaped(substr($0, 3)); next }
/^  [^ ]/ {
    gap = match(entry = substr($0, 3), /  +/)
    meaning = gap ? substr(entry, gap + RLENGTH) : ""
    print ".TP\n" styled(gap ? substr(entry, 1, gap - 1) : entry)
    if (gap)
        print escaped(meaning)
    next
}
{ sub(/^ +/, ""); print escaped($0) }

END {
    begin("end", "see also")
    count = split(see_also, others, " ")
    for (i = 1; i <= count; i++) {
        sub(/\(/, " (", others[i])
        print ".BR " escaped(others[i]) (i < count ? "," : "")
    }
    print ".PP\nThe full manual is in \\fIshare/doc/tidld\\fR, under the same prefix as this page."
}
