// The least XML that spreadsheets open. Text goes into inline strings, which are never formulas.
#include "core/formats/table/xlsx_writer.h"

#include "core/base/utf8.h"
#include "core/formats/table/workbook.h"

#include <math.h>

#define XML "<?xml version=\"1.0\" encoding=\"UTF-8\" standalone=\"yes\"?>\n"
#define SCHEMAS "http://schemas.openxmlformats.org/"
#define MAIN "xmlns=\"" SCHEMAS "spreadsheetml/2006/main\""
#define LINK_TYPES SCHEMAS "officeDocument/2006/relationships"
#define LINKS(links) \
    XML "<Relationships xmlns=\"" SCHEMAS "package/2006/relationships\">" links "</Relationships>"
#define LINK(type, target) \
    "<Relationship Id=\"" type "\" Type=\"" LINK_TYPES "/" type "\" Target=\"" target "\"/>"
#define PART(name, type)                                                                        \
    "<Override PartName=\"/xl/" name "\" ContentType=\"application/vnd.openxmlformats-officedo" \
    "cument.spreadsheetml." type "+xml\"/>"

enum { LONGEST_TEXT = 32767, DAY_STYLE = 1, MOMENT_STYLE };

// clang-format off
static const struct {
    const char *name, *text;
} fixed_parts[] = {
    {"[Content_Types].xml",
     XML "<Types xmlns=\"" SCHEMAS "package/2006/content-types\"><Default Extension=\"rels\" "
     "ContentType=\"application/vnd.openxmlformats-package.relationships+xml\"/>"
     "<Default Extension=\"xml\" ContentType=\"application/xml\"/>"
     PART("workbook.xml", "sheet.main") PART("worksheets/sheet1.xml", "worksheet")
     PART("styles.xml", "styles") "</Types>"},
    {"_rels/.rels", LINKS(LINK("officeDocument", "xl/workbook.xml"))},
    {"xl/_rels/workbook.xml.rels",
     LINKS(LINK("worksheet", "worksheets/sheet1.xml") LINK("styles", "styles.xml"))},
    {"xl/workbook.xml",
     XML "<workbook " MAIN " xmlns:r=\"" LINK_TYPES "\"><sheets>"
     "<sheet name=\"Sheet1\" sheetId=\"1\" r:id=\"worksheet\"/></sheets></workbook>"},
    {"xl/styles.xml",
     XML "<styleSheet " MAIN "><numFmts count=\"2\">"
     "<numFmt numFmtId=\"164\" formatCode=\"yyyy\\-mm\\-dd\"/>"
     "<numFmt numFmtId=\"165\" formatCode=\"yyyy\\-mm\\-dd\\ hh:mm:ss\"/></numFmts>"
     "<fonts count=\"1\"><font><sz val=\"11\"/><name val=\"Calibri\"/></font></fonts>"
     "<fills count=\"2\"><fill><patternFill patternType=\"none\"/></fill>"
     "<fill><patternFill patternType=\"gray125\"/></fill></fills>"
     "<borders count=\"1\"><border/></borders><cellStyleXfs count=\"1\"><xf/></cellStyleXfs>"
     "<cellXfs count=\"3\"><xf xfId=\"0\"/><xf numFmtId=\"164\" xfId=\"0\" applyNumberFormat=\"1\"/>"
     "<xf numFmtId=\"165\" xfId=\"0\" applyNumberFormat=\"1\"/></cellXfs><cellStyles count=\"1\">"
     "<cellStyle name=\"Normal\" xfId=\"0\" builtinId=\"0\"/></cellStyles></styleSheet>"},
};
// clang-format on

// XML has no control characters, so the format writes them as _xHHHH_, and so too the underscore
// of a text that looks like that. Returns the length as a spreadsheet counts it.
static int64_t append_escaped(Text *xml, const char *text) {
    int64_t units = 0;
    for (Bytes rest = bytes_of_text(text); rest.size;) {
        const char *at = (const char *)rest.data;
        uint32_t code;
        int length = utf8_decode(rest, &code);
        bool looks_escaped = str_starts_with(at, "_x") && rest.size > 6 && at[6] == '_';
        if (!length)
            text_append_character(xml, 0xfffd);
        else if (code == '<' || code == '>' || code == '&' || code == '\r')
            text_printf(xml, "&#%u;", code);
        else if ((code < ' ' && code != '\t' && code != '\n') || code >> 1 == 0x7fff ||
                 looks_escaped)
            text_printf(xml, "_x%04X_", code);
        else
            text_append_n(xml, at, (size_t)length);
        units += 1 + (code > 0xffff);
        rest = bytes_from(rest, length ? (size_t)length : 1);
    }
    return units;
}

static void append_letters(Text *xml, int64_t column) {
    if (column >= 26) append_letters(xml, column / 26 - 1);
    text_append_n(xml, &(char){(char)('A' + column % 26)}, 1);
}

static void append_cell(XlsxWriter *xlsx, Arena *scratch, TableCell cell, long long row) {
    enum { MARCH_1900 = 61 };
    Text *xml = &xlsx->rows;
    bool is_date = cell.kind == CELL_DAY || cell.kind == CELL_MOMENT;
    double serial = is_date ? cell.value.number / DAY_SECONDS + DAYS_1900_TO_1970 : 0;
    text_append(xml, "<c r=\"");
    append_letters(xml, xlsx->cells % xlsx->width);
    if (cell.kind == CELL_TEXT || (is_date && serial < MARCH_1900)) {
        text_printf(xml, "%lld\" t=\"inlineStr\"><is><t xml:space=\"preserve\">", row);
        if (append_escaped(xml, cell_text(scratch, cell)) > LONGEST_TEXT && !xlsx->overlong_row)
            xlsx->overlong_row = row;
        text_append(xml, "</t></is></c>");
    } else if (is_date) {
        text_printf(xml, "%lld\" s=\"%d\"><v>%.17g</v></c>", row,
                    cell.kind == CELL_DAY ? DAY_STYLE : MOMENT_STYLE, serial);
    } else if (cell.kind == CELL_BOOL) {
        text_printf(xml, "%lld\" t=\"b\"><v>%d</v></c>", row, cell.value.number != 0);
    } else {
        text_printf(xml, "%lld\"><v>%s</v></c>", row, cell_text(scratch, cell));
    }
}

void xlsx_write(XlsxWriter *xlsx, Arena *scratch, TableCell cell) {
    long long row = xlsx->cells / xlsx->width + 1;
    bool is_shown =
        cell.kind == CELL_TEXT ||
        (cell.kind != CELL_EMPTY && cell.kind != CELL_UNSAVED && isfinite(cell.value.number));
    if (xlsx->cells % xlsx->width == 0) text_printf(&xlsx->rows, "<row r=\"%lld\">", row);
    if (is_shown && row <= SHEET_ROWS) append_cell(xlsx, scratch, cell, row);
    if (++xlsx->cells % xlsx->width == 0) text_append(&xlsx->rows, "</row>");
}

static bool check_limits(const XlsxWriter *xlsx, const char *path, Error *error) {
    if (xlsx->cells / xlsx->width > SHEET_ROWS || xlsx->width > SHEET_COLUMNS)
        fail(error, ERROR_RUN, "cannot write %s: a sheet has at most %d rows and %d columns", path,
             SHEET_ROWS, SHEET_COLUMNS);
    if (xlsx->overlong_row)
        fail(error, ERROR_RUN, "cannot write %s: row %lld has a text of more than %d characters",
             path, (long long)xlsx->overlong_row, LONGEST_TEXT);
    return !failed(error) || error_hint(error, "write CSV instead");
}

bool xlsx_save(const XlsxWriter *xlsx, const char *path, Error *error) {
    if (!check_limits(xlsx, path, error)) return false;
    Arena *arena = xlsx->rows.arena;
    ZipEntries entries = {0};
    for (int i = 0; i < COUNT_OF(fixed_parts); i++) {
        const char *text = fixed_parts[i].text;
        PUSH(arena, &entries,
             (ZipEntry){fixed_parts[i].name, pieces_of(arena, text, strlen(text))});
    }
    // The columns are wide enough for a date, which a narrow one shows as ####.
    const char *start = str_format(arena,
                                   XML "<worksheet " MAIN "><cols><col min=\"1\" max=\"%d\" "
                                       "width=\"19\" customWidth=\"1\"/></cols><sheetData>",
                                   xlsx->width);
    Pieces sheet = pieces_of(arena, start, strlen(start));
    PUSH(arena, &sheet, bytes_of_text(text_string(&xlsx->rows)));
    PUSH(arena, &sheet, bytes_of_text("</sheetData></worksheet>"));
    PUSH(arena, &entries, (ZipEntry){"xl/worksheets/sheet1.xml", sheet, .is_compressed = true});
    return zipfile_write(path, entries, error);
}
