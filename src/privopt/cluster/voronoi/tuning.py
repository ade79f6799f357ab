from types import SimpleNamespace
DEFAULTS=dict(p=32,q=16,P=8192,Pw=3072,g1=.15,gs=.5,few=2,over=3.5,overw=2.,aff=3.,grow=1.5,t1=1.7,tp=1.,rs=1,swaps=12,sw2=4,sw3=4,cg=1.2,cmx=256,ck=16,cgrow=3,cP=4096)
O=SimpleNamespace(**DEFAULTS)
