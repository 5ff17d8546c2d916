import pytest

from gfxgate.errors import UsageError

CLEAN = "m,n,k,a_t,b_t\n1280,24,96,true,false\n48,7,200,false,true\n"
NAMES = ["fp32-m1280n24k96-tn", "fp32-m48n7k200-nt"]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.upper(),
        "```csv\n" + CLEAN.replace("24", "\uff12\uff14") + "```\n",
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1280", "1.280").replace("24", "24,0"),
        "Sizes of m n k,,,,\n,,,,\n" + CLEAN.replace("\n", "\n\n") + ",,,,\n",
        "# " + CLEAN + "# the end\n",
        CLEAN.replace(",", " , ").replace("1280", '"1,280"'),
        CLEAN.replace("1280", "1.280000e+03").replace("96", "96.0"),
        CLEAN.replace(",", "   "),
        CLEAN.replace("\n48", "\nb_t,a_t,k,n,m\ntrue,false,200,7,48\n#"),
        "| M | N | K | A Transpose | B Transpose |\n|--:|---|---|---|---|\n|1280|24|96|T|N|\n|48|7|200|N|T|",
        ',layout,K,N,M,note\n0,TN,96,24,1280,"two\nlines"\n1,NT,200,7,48,\n',
    ],
)
def test_a_table_is_read_however_it_is_saved(read, content):
    workloads = read(content)
    assert ([case.name for case in workloads.cases], workloads.skipped) == (NAMES, ())


def test_lines_are_the_files_own_and_assumptions_are_stated(read):
    workloads = read('Title\n\nm,n,k,note\n1,2,3,"a\nb"\n\n1,2,3,c\n1,2,x,d\n')
    assert [case.lines for case in workloads.cases] == [(4, 7)]
    assert [skipped.line for skipped in workloads.skipped] == [8]
    assert workloads.notes == (
        "The table has no dtype column, so its cases are fp32.",
        "Columns ignored: note.",
    )


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("dtype,batch,m,n,k,lda\ntorch.bfloat16,3,4,5,6,8", "bf16-b3m4n5k6-nn-lda8"),
        (
            "W (input - time),H,C,N,K,S (filter width),R,pad_w,pad_h,Horizontal Stride,Vertical Stride\n"
            "30,20,3,2,8,5,3,2,1,3,2",
            "fp32-n2c3k8-i20x30-f3x5-s2x3-p1x2",
        ),
        (
            "n,c,d,h,w,k,kernel_size,stride,groups,layout,dtype\n1,4,5,6,7,8,3,2,2,NDHWC,half",
            "fp16-n1c4k8-i5x6x7-f3x3x3-s2x2x2-g2-ndhwc",
        ),
    ],
)
def test_other_columns(only_case, content, name):
    case = only_case(content)
    assert (case.name, case.not_covered) == (name, ())


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("m,n,k\n1,,3", "column n is empty"),
        ("m,n,k,a_t\n1,2,3", "3 cells"),
        ("m,n,k\n1,280,2,3", "4 cells"),
        ("m;n;k\n7.000;2;3", "could be 7 or 7000"),
        ("m,n,k\n1.28E+03,2,3", "whole number"),
        ("m,n,k\n1.280,2,3", "whole number"),
        ("m,n,k\n#REF!,2,3", "#REF!"),
        ("m,n,k,a_t\n1,2,3,maybe", "N or T"),
        ("m,n,k,dtype\n1,2,3,int8", "int8"),
        ("m,n,k,dtype\n1,2,3,", "dtype is empty"),
    ],
)
def test_a_doubtful_row_is_skipped(only_reason, content, reason):
    assert reason in only_reason(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("m,n,k,M\n1,2,3,4", "same setting"),
        ("m,n,k,out_layout\n1,2,3,row", "column out_layout is unknown"),
        ('m,n,k,note\n1,2,3,"open\n4,5,6,x\n', "line 2: a quote is never closed"),
        ("m,n,k\n", "no rows"),
        ("m,n\n1,2", "needs a header"),
    ],
)
def test_a_doubtful_table_is_refused(read, content, message):
    with pytest.raises(UsageError, match=message):
        read(content)
