from fieldhand.ui_api.cli.output import cell, print_table


def test_columns_line_up_beside_wide_and_combining_characters(capsys):
    print_table(("point", "value"), [("一号电表", 1), ("e\u0301tat", 2), ("°C", 3)])
    assert capsys.readouterr().out.splitlines() == [
        "POINT     VALUE",
        "一号电表  1",
        "e\u0301tat      2",
        "°C        3",
    ]


def test_a_wide_space_is_shown_and_a_control_character_is_escaped():
    assert cell("电表\u3000A") == "电表\u3000A"
    assert cell("\x1b[2J") == "\\x1b[2J"
