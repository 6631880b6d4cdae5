# Joins a web page's files into two C arrays, NAME_start and NAME_end: the page before @DATA@, and
# after. In the page, @FILE.css@ or @FILE.js@ stands for that file, by its path from the page.
#   cmake -DPAGE=src/view/page/page.html -DNAME=pk_page -DOUTPUT=page_text.c -P page.cmake
file(READ ${PAGE} page)
get_filename_component(folder ${PAGE} DIRECTORY)
string(REGEX MATCHALL "@[a-z_./]+\\.(css|js)@" marks "${page}")
foreach(mark ${marks})
  string(REPLACE "@" "" path ${mark})
  file(READ ${folder}/${path} text)
  string(REPLACE ${mark} "${text}" page "${page}")
endforeach()

string(FIND "${page}" "@DATA@" middle)
string(SUBSTRING "${page}" 0 ${middle} start)
math(EXPR middle "${middle} + 6")
string(SUBSTRING "${page}" ${middle} -1 end)
file(WRITE ${OUTPUT} "")
foreach(half start end)
  string(HEX "${${half}}" digits)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  file(APPEND ${OUTPUT} "const unsigned char ${NAME}_${half}[] = {${bytes}0};\n")
endforeach()
